"""Stored records of evolved programs."""

from metaml._core.schema.base import Migration, RecordType, add_fields

RECORD_TYPES = {
    "ProgramPredictor": RecordType(
        "learners._evolved:ProgramPredictor", "program seen=class_indices n_classes"
    ),
    "EvolvedPredictor": RecordType(
        "zero:EvolvedPredictor",
        "program center=feature_center gain=feature_scale registers score_center "
        "score_gain=score_scale slope intercept priors compression_scale version",
    ),
    "Instruction": RecordType("zero:Instruction", "operation addresses constants"),
    "Program": RecordType("zero:Program", "setup predict learn"),
}

MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {"EvolvedPredictor": add_fields(compression_scale=3.0)}
}
