"""Tables, statements, connections and the writer: the only SQL in the library."""
