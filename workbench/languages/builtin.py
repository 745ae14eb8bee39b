"""Importing this registers the languages that come with the package. Add a new one here."""

from workbench.languages.compiled.language import Compiled
from workbench.languages.cuda_cpp.language import CudaCpp
from workbench.languages.language import register
from workbench.languages.triton.language import Triton
from workbench.languages.warp.language import Warp

register(Compiled)
register(CudaCpp)
register(Triton)
register(Warp)
