"""Sites, links, tasks and clocks in one process, around the real decisions and the real protocol.

A seed fixes the whole run. To add a user's action or a fault, list a function in `actions.py` or `events.py`.
"""
