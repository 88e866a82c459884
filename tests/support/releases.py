"""Earlier releases of pgentity, each in an environment of its own, to upgrade from."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FOLDERS = ("client", "embedder", "plpython", "sql", "tests")

#: The commit of each released version. Each needs scripts sql/pgentity--OLD--NEW.sql that lead to this one.
RELEASES = {"0.1.0": "e8322de8873a31506b9908db5c189a46353f504b"}

_CONTENTS = """
SELECT pg_describe_object(classid, objid, 0), CASE classid
  WHEN 'pg_proc'::regclass THEN (
    SELECT concat_ws(' ', pg_get_functiondef(oid), proacl, obj_description(oid, 'pg_proc'))
    FROM pg_proc WHERE oid = objid)
  WHEN 'pg_class'::regclass THEN (
    SELECT concat_ws(' ', pg_get_viewdef(c.oid), relacl, reloptions, relrowsecurity, relreplident,
      extcondition[array_position(extconfig, c.oid)], cardinality(extconfig),
      obj_description(c.oid, 'pg_class'),
      ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attstorage, attstattarget, attacl,
                    pg_get_expr(adbin, adrelid))
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
      ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid
            UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid
            UNION SELECT concat(polcmd, pg_get_expr(polqual, polrelid)) FROM pg_policy WHERE polrelid = c.oid
            UNION SELECT concat(pg_get_triggerdef(oid), tgenabled) FROM pg_trigger
            WHERE tgrelid = c.oid ORDER BY 1))
    FROM pg_class c WHERE c.oid = objid)
  WHEN 'pg_event_trigger'::regclass THEN (
    SELECT (evtevent, evtfoid::regproc, evtenabled, evttags)::text FROM pg_event_trigger WHERE oid = objid)
  END
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'pgentity' WHERE deptype = 'e'
"""


def contents(db):
    """The definition of everything in the extension."""
    return dict(db.rows(_CONTENTS))


def unpack(version, folder):
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASES[version], *_FOLDERS], cwd=ROOT)
    subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)


def start(release, server):
    """Runs the release's own `pgentity up`, with this environment's dependencies."""
    venv.create(release / "venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": release / "venv"}))
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "paths.pth").write_text(
        "\n".join([*(str(release / folder) for folder in _FOLDERS), *borrowed])
    )
    command = [release / "venv/bin/python", "-m", "pgentity", "up", "--dir", server.folder]
    subprocess.run(command, cwd=release, env=os.environ | {"XDG_CACHE_HOME": str(release)}, check=True)
