{"aten::equal", "", Blocking::at_end},
