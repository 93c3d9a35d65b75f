"""checkpoint/list and checkpoint/get."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
