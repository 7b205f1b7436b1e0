"""The C that turns floats into packets and scores into floats, for a model without a front end."""
