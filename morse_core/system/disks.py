"""Tells whether a store is on a file system that can corrupt it."""

import os
from pathlib import Path

import psutil

_KINDS = {
    "a network share": "nfs nfs4 cifs smb3 smbfs afpfs afs ceph glusterfs lustre webdav davfs "
    "sshfs rclone s3fs gcsfuse",
    "a folder shared with a virtual machine, such as a Docker Desktop bind mount": "virtiofs "
    "fakeowner grpcfuse osxfs 9p drvfs vboxsf prl_fs vmhgfs-fuse",
}


def warning(store: Path) -> str | None:
    """Returns a warning if the store is on a shared file system, or `None`.

    SQLite's WAL needs locks and shared memory, which do not cross between kernels.
    """
    path = Path(os.path.realpath(store))
    try:
        mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    except OSError:
        return None
    # The deepest mount holds the file. Of two at one place, the later covers the earlier.
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    system = mounts[-1].fstype.removeprefix("fuse.") if mounts else ""
    for kind, systems in _KINDS.items():
        if system in systems.split():
            return (
                f"The store {store} is on {kind} ({system}), where it can be corrupted. "
                "Point MORSE_HOME, and MORSE_DB if set, at a local disk or a Docker volume."
            )
    return None
