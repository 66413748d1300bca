"""Layers for model YAMLs. Checkpoints pickle these classes by path, so their modules and names must stay."""

from uod_plugin.nn.anchor_detect import AnchorDetect, NoConv
from uod_plugin.nn.cbam import ChannelAttention, FullCBAM, SpatialAttention
from uod_plugin.nn.csp_tiny import CSPRoute, CSPTiny
from uod_plugin.nn.fpn_attention import FPNAttention
from uod_plugin.nn.light_detect import LightDetect
from uod_plugin.nn.light_fpn import LightFPN
from uod_plugin.nn.motion_model import MotionModel
from uod_plugin.nn.restoring_model import RestoringModel
from uod_plugin.nn.retina import ConvReLU, RetinaDetect, RetinaFPN
from uod_plugin.nn.row import Level
from uod_plugin.nn.sym_dila_conv import SymDilaConv
from uod_plugin.nn.timm_backbone import TimmBackbone
from uod_plugin.nn.two_views import Join, TwoViews

__all__ = [
    "AnchorDetect",
    "CSPRoute",
    "CSPTiny",
    "ChannelAttention",
    "ConvReLU",
    "FPNAttention",
    "FullCBAM",
    "Join",
    "Level",
    "LightDetect",
    "LightFPN",
    "MotionModel",
    "NoConv",
    "RestoringModel",
    "RetinaDetect",
    "RetinaFPN",
    "SpatialAttention",
    "SymDilaConv",
    "TimmBackbone",
    "TwoViews",
]
