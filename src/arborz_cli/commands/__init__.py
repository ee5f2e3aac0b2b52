"""One module for each subcommand; each defines a click command called `command`."""
