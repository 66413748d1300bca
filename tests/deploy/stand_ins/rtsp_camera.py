"""GStreamer's RTSP server, which BlueOS uses too, on the loopback address. It wants the password `se/cret` of `diver`.

Arguments: a transport stream, its codec, the port, and `TCP` or `UDP`. Run it with the system's Python.
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

file, codec, port, transport = sys.argv[1:]
Gst.init(None)
server, factory, auth = GstRtspServer.RTSPServer(), GstRtspServer.RTSPMediaFactory(), GstRtspServer.RTSPAuth()
factory.set_launch(f'( filesrc location="{file}" ! tsdemux ! {codec}parse ! rtp{codec}pay name=pay0 pt=96 )')
factory.set_protocols(getattr(GstRtsp.RTSPLowerTrans, transport))
pool = GstRtspServer.RTSPAddressPool()
pool.add_range("127.0.0.1", "127.0.0.1", 20000, 21000, 0)
factory.set_address_pool(pool)

token, permissions = GstRtspServer.RTSPToken(), GstRtspServer.RTSPPermissions()
token.set_string("media.factory.role", "pilot")
for right in ("access", "construct"):
    permissions.add_permission_for_role("pilot", f"media.factory.{right}", True)
factory.set_permissions(permissions)
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.add_digest("diver", "se/cret", token)

server.set_address("127.0.0.1")
server.set_service(port)
server.set_auth(auth)
server.get_mount_points().add_factory("/video", factory)
server.attach(None)
print("ready", flush=True)
loop = GLib.MainLoop()
GLib.timeout_add_seconds(120, loop.quit)
loop.run()
