"""Bringing in the histories that other programs wrote.

`files` opens a file or a zip, `json_records` streams its JSON, one of `readers` turns that into
`Conversation`s, and `storing` adds to the database whatever it lacks of them.
"""
