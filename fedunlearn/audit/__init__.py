"""Does a model still tell the erased data from data that it never saw? See `docs/audit.md`.

At a client, `trials` scores nodes and links, and `ranks` sums the scores up. At the server,
`judging` turns the sums into the `figures` that a ledger keeps.
"""
