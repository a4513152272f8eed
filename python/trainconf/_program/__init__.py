"""Reads which arguments a training program takes, from its syntax alone. Nothing is imported or run.

The program is followed from its first line with stand-ins for its values (`values`). A parser that
reaches code which cannot be read leaves the set of flags open; the core then refuses no flag.

`ProgramReader.read_program` gives a dict:

found, file           Whether the program is there, and where.
open_because          None if every flag is known, else the reason. While open, the rest may be
                      incomplete, and no option is required or has a default.
parser                "argparse", "HfArgumentParser", "TrlParser" or None.
allow_abbrev          Whether a flag may be shortened.
ignores_unknown       Whether words that the parser does not know are dropped, not refused.
reads_config_file     Any of "only_argument", "first_argument" and "--config". The first two apply to
                      a first word that ends in one of `config_file_suffixes`; what the program does
                      with the words after such a file is not known.
ignores_unknown_keys  Whether keys of that file which the parser does not know may be dropped.
library_classes       Whose flags it takes too, such as "trl.SFTConfig" or "deepspeed.add_config_arguments".
                      One that the core has no data for leaves the set open.
options               Its own options, without -h and --help.
assigned              The arguments that it overwrites after parsing.
assigns_unknown       Whether it may overwrite others as well.
opens_deepspeed_config
                      Whether it looks at that argument itself, and so may change the config.
trains_with           Any of "transformers", "accelerate" and "deepspeed".
library_calls         Its calls, on any branch, that decide which conflicts between releases it meets.
calls_train           "unconditional", "do_train" or "unknown".

An option has:

name, flags           Where it is stored, and its spellings. A positional has no flags.
from_dataclass        Whether Transformers adds spellings with dashes and --no_.
takes, count          "nothing", "one", "optional", "some", "any" or "rest"; and the exact number, or None.
repeats               Whether a second use adds to the first.
const                 What the bare flag stores, or None.
flag_type             "int", "float", "bool" (yes, no, true and so on), "text", or "non_empty"
                      (Python's bool, for which any text is true).
flag_choices          The values that it accepts, or None.
default               Present only if it is a literal.
required
unless_in_library     Whether a field of the same name in `library_classes` replaces it. Otherwise it
                      replaces that field.
file, line
"""

from .reader import ProgramReader

__all__ = ["ProgramReader"]
