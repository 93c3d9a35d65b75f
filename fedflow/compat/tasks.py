"""job/task and job/list/task."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
