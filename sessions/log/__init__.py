"""Events, and the one fold from events to a window. Nothing here does I/O."""
