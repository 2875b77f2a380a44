"""Users' own tables: from a client's folder to its graph, by a schema that all clients share.

`folder` reads, `survey` sums up for the server, `agreement` makes the schema from the surveys,
and `encoding` applies it.
"""
