"""Which process holds something, and whether it is still there."""

import os
import socket
from datetime import datetime, timedelta
from typing import Any

import psutil
import sqlalchemy as sa

from ..models.tables import leases
from .database import lock, upsert
from .site import Site

LEASE = timedelta(seconds=30)
SERVE = "serve"

Holder = dict[str, Any]


def _machine() -> str:
    """Containers can share a host name without sharing process ids."""
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"  # noqa: PTH115
    except OSError:
        return socket.gethostname()


def this_process() -> Holder:
    return {"machine": _machine(), "pid": os.getpid(), "born": psutil.Process().create_time()}


def is_gone(holder: Holder, until: datetime, now: datetime) -> bool:
    """A process on this machine is known to be dead at once; any other, when its lease runs out."""
    if now > until:
        return True
    if holder["machine"] != _machine():
        return False
    try:
        process = psutil.Process(holder["pid"])
        return process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - holder["born"]) > 2
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def live_lease(site: Site, connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    row = connection.execute(leases.select().where(leases.c.name == name)).first()
    return None if row is None or is_gone(row.holder, row.until, site.now()) else row


def take_lease(site: Site, name: str, holder: Holder, info: Any = None) -> bool:
    """Take it or renew it, unless another process has it."""
    with site.writing() as connection:
        lock(connection, f"lease {name}")
        if (row := live_lease(site, connection, name)) and row.holder != holder:
            return False
        upsert(connection, leases, [{"name": name, "holder": holder, "until": site.now() + LEASE, "info": info}])
        return True


def drop_lease(site: Site, name: str, holder: Holder) -> None:
    with site.writing() as connection:
        connection.execute(leases.delete().where(leases.c.name == name, leases.c.holder == holder))
