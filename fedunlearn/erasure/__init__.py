"""Requests for nodes, edges and features, at the client that holds them. See `docs/erasure.md`.

`request_file` turns a user's file into pseudonyms, which the client's `book` keeps.
"""
