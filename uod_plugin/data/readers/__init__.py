"""One label format a file. A reader returns `Labels`, or raises `UodError` if it can use nothing in the file."""
