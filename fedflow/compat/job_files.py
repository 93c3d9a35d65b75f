"""The routes for a job's files: its confs, logs and data views."""

from fedflow.compat.routes import Routes

ROUTES: Routes = {}
