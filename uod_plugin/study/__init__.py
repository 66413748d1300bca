"""`uod study`: models x options x splits x seeds, trained, scored and tabled. `running.run_study` does it all."""
