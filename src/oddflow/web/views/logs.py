"""What is being read and what is kept, and the pulse that keeps open pages fresh."""

from flask import Blueprint, render_template

from oddflow.web.site import site

blueprint = Blueprint("logs", __name__)


@blueprint.get("/logs")
def show() -> str:
    archive = site().workspace.archive
    return render_template(
        "logs.html", progress=site().watch.progress, usage=archive.usage(), limits=archive.limits
    )


@blueprint.get("/pulse")
def pulse() -> str:
    site().visits.save()
    return render_template("pulse.html")
