"""`kinlearn serve`: a `Decider` behind HTTP, with a store that loses nothing.

It is used through the command and its routes, and exports no names.
"""
