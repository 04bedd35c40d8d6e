"""The entry point that the editor and the command line share."""
