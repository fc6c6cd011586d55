"""Questions about a project, which change nothing in it."""
