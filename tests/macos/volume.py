"""Mounts a folder so that names are found in any case and Unicode form, and keep the spelling that
they were given, as on a Mac's usual volume. It serves until it is ended.

    /usr/bin/python3 volume.py FOLDER MOUNT_POINT    # needs Debian's python3-fusepy and fuse3
"""

import os
import sys
import unicodedata

from fusepy import FUSE, Operations

STAT = ("st_mode", "st_nlink", "st_uid", "st_gid", "st_size", "st_atime", "st_mtime", "st_ctime")


def fold(name):
    return unicodedata.normalize("NFD", name).casefold()


class Volume(Operations):
    def __init__(self, root):
        self.root = root

    def stored(self, path):
        real = self.root
        for name in filter(None, path.split("/")):
            alike = [known for known in os.listdir(real) if fold(known) == fold(name)]
            real = os.path.join(real, alike[0] if alike else name)
        return real

    def getattr(self, path, fh=None):
        found = os.lstat(self.stored(path))
        return {name: getattr(found, name) for name in STAT}

    def readdir(self, path, fh):
        return [".", "..", *os.listdir(self.stored(path))]

    def rename(self, old, new):
        folder, name = os.path.split(new)
        replaced = self.stored(new)
        os.rename(self.stored(old), replaced)
        os.rename(replaced, os.path.join(self.stored(folder), name))

    def create(self, path, mode, fi=None):
        return os.open(self.stored(path), os.O_RDWR | os.O_CREAT, mode)

    def open(self, path, flags):
        return os.open(self.stored(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)

    def truncate(self, path, length, fh=None):
        os.truncate(self.stored(path), length)

    def chmod(self, path, mode):
        os.chmod(self.stored(path), mode)

    def chown(self, path, uid, gid):
        os.chown(self.stored(path), uid, gid)

    def link(self, new, old):
        os.link(self.stored(old), self.stored(new))

    def mkdir(self, path, mode):
        os.mkdir(self.stored(path), mode)

    def rmdir(self, path):
        os.rmdir(self.stored(path))

    def unlink(self, path):
        os.unlink(self.stored(path))


if __name__ == "__main__":
    # The kernel would otherwise remember a name that has gone under another spelling.
    uncached = {"entry_timeout": 0, "attr_timeout": 0, "hard_remove": True}
    FUSE(Volume(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, **uncached)
