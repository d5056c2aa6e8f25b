"""A module that app.py does not import, and that must stay out of the component."""
