"""model/tag and model/model_tag."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
