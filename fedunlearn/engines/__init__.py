"""The ways to run the two apps: in this process, on Ray, or on a SuperLink with members."""
