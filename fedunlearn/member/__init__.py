"""A client that has tables of its own, and so is a member of a store.

`source` reads them, and `holding` gives them to the steps. On a machine of its own it is a `site`,
with a `cache`, a `copy` of the model, and a `desk` at which its operator files requests.
"""
