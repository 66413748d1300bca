"""`uod review`: the page on which people name a survey's animals, and its server."""
