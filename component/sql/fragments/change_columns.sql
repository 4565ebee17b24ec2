TABLE (_entry bigint, _version bigint, _node text, _watcher text, _ready_for text)
