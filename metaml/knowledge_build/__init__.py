"""Building a knowledge base by running the same candidates on many tables."""

from metaml.knowledge_build._build import build_knowledge_base
from metaml.knowledge_build._command import run
from metaml.knowledge_build._evaluation import TableEvaluator
from metaml.knowledge_build._tables import TableFile, find_tables

__all__ = ["TableEvaluator", "TableFile", "build_knowledge_base", "find_tables", "run"]
