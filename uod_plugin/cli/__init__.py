"""The `uod` command: each subcommand parses, calls one public function and prints."""
