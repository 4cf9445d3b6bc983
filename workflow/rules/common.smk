# What the rules share. Each gets its paths and settings from `context`, and runs its stage in a worker.

from masterymap.workflow.entry import SnakefileEntry
from masterymap.workflow.rules import RuleContext

entry = SnakefileEntry(workflow, config, is_embedded)
context = RuleContext(entry)

if not is_embedded:

    onstart:
        entry.handle_start()

    onsuccess:
        entry.handle_end(succeeded=True)

    onerror:
        entry.handle_end(succeeded=False)
