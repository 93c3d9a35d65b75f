"""table/: info, delete and bind."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
