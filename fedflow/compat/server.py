"""server/version and resource/query."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
