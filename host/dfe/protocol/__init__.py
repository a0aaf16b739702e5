"""The one definition of what host and shell say to each other."""
