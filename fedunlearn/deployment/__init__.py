"""Members on machines of their own. See `docs/deployment.md`.

`trial`, `certificates` and `services` set the machines up. `site`, `cache` and `copy` run at a
member, and `keys` tells members apart.
"""
