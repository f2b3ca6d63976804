"""The tables, figures and texts that one run logged, as blocks of a document."""

from pathlib import Path

from ratinglab.report.comparison import example_tables
from ratinglab.report.document import Block, Code, Paragraph, Picture, Table
from ratinglab.report.output import Plots, caption_of, read_table


def logged_blocks(folder: Path, place: str, subject: str, plots: Plots) -> list[Block]:
    """What lies under `place` in the folder. Each caption begins with the subject."""
    blocks: list[Block] = []
    for file in sorted((folder / place).glob("tables/*.csv")):
        name, frame = file.stem, read_table(file)
        if name == "example_lists":
            blocks += example_tables(frame, subject, folded=True)
            continue
        about = caption_of(plots[name]) if name in plots else f"{name.replace('_', ' ')}."
        caption = f"{subject}: {about}"
        picture = f"{place}/plots/{name}.png"
        drawn = (folder / picture).exists()
        if drawn:
            blocks.append(Picture(caption, picture))
            caption = f"{subject}: the numbers of the figure above."
        blocks.append(Table.of(frame, caption, f"{place}/tables/{file.name}", folded=drawn))
    for file in sorted((folder / place).glob("*.txt")):
        blocks += [Paragraph(f"{subject}: {file.stem}."), Code(file.read_text("utf-8"))]
    return blocks
