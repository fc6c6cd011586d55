"""`lhmst serve`: the gallery as a local application, where people search and correct."""
