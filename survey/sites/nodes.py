"""Puts nodes at the sites that sites.csv gives them."""

import sqlite3
from pathlib import Path

from pondear.database import sites
from pondear.database.intake import Intake
from pondear.database.settings import transaction
from pondear.node_runtime.errors import Reporter
from pondear.survey.sites.file import SitesFile
from pondear.survey.sites.folders import folder_key


def deploy_nodes(db: sqlite3.Connection, file: SitesFile, intake: Intake, report: Reporter) -> None:
    """Puts each node where the file says. A site with cards keeps the zone that `survey` gave it."""
    folders = {node: folder_key(folder) for node, folder in sites.node_folders(db).items()}
    with_cards = {site.name: site for site in sites.sites(db) if site.has_cards}
    usual = sites.nodes_zone(db)
    for node, folder in folders.items():
        *earlier, row = file.rows_of(folder)
        if earlier:
            report(f"{file.path} has several rows for the node {folder}. Only the last counts.")
        if not row.site:
            intake.deploy(node, sites.Deployment(None))
            continue
        if site := with_cards.get(row.site):
            key, zone = site.id, site.zone
        else:
            own_zone = file.zone(row.site)
            key, has_new_zone = sites.save_site(db, row.site, own_zone, file.position(row.site), False)
            zone = own_zone or usual
            file.note_zone(row.site, zone)
            if has_new_zone:
                intake.count_site_again(key)
        intake.deploy(node, sites.Deployment(key, row.clock_error_s, *row.period(zone)))


def apply_to_nodes(db: sqlite3.Connection, path: Path, report: Reporter) -> None:
    """Adds a row to a gateway's sites.csv for each new node, and applies the file to all the nodes."""
    with transaction(db):
        file, intake = SitesFile(db, path), Intake(db)
        deploy_nodes(db, file, intake, report)
        intake.save()
        file.save()
