"""The application's keys, the data keys that they wrap, and the form of a sealed value. Pure."""
