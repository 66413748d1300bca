"""The only code that patches Ultralytics. Python imports this file at every start, so it imports nothing."""
