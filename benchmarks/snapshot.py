"""The part of a project's results that must not depend on its history: all but cluster ids and the logs."""

from lhmst_platform import Project

_QUERIES = {
    "files": "SELECT path, image_id FROM files",
    "skipped_files": "SELECT path, reason FROM skipped_files",
    "images": "SELECT * EXCLUDE (batch) FROM images",
    "edges": "SELECT * FROM edges",
    "refused_pairs": "SELECT * FROM refused_pairs",
    "duplicates": "SELECT * FROM duplicates",
    "forest": "SELECT * FROM forest",
    "clusters": "SELECT * EXCLUDE (cluster_id) FROM clusters",
    "members": """
        SELECT clusterer, iconic_image_id, image_id, parent_id, joined_by
        FROM cluster_members JOIN clusters USING (clusterer, cluster_id)
    """,
}


def snapshot(project: Project) -> dict[str, list[tuple]]:
    with project.connect() as db:
        return {name: db.execute(f"{query} ORDER BY ALL").fetchall() for name, query in _QUERIES.items()}
