"""The settings of a project, as lhmst.toml holds them."""
