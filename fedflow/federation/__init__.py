"""A site's identity, its links to peers and its tasks' mailboxes."""
