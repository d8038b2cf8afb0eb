#pragma once

namespace streamsan::pytorch {

// Without the race checker's observer, a far cheaper one tells a sync mode which op is running.
void set_op_names_wanted(bool wanted);
void set_op_names_given(bool given);

}  // namespace streamsan::pytorch
