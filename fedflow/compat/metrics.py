"""tracking/component: metrics, parameters and models."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
