"""The drafts table, and the two tasks of a Store that write it and watch for changes."""
