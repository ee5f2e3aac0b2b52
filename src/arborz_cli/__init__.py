"""The `arborz` command."""
