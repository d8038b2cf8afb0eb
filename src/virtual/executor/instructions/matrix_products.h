#pragma once

#include "virtual/executor/decode/decoder.h"

namespace streamsan::executor {

// The registers of one product of tensor cores, d = a * b + c, which is 8 columns wide. In each
// register of a or b, lane 4g + t holds the t-th word of row g of a, or of column g of b.
struct Product {
  std::string_view a_type;
  std::string_view b_type;
  std::string_view sum_type;
  bool saturates = false;
  std::vector<Register> d;
  std::vector<Register> a;  // rows 0 to 7 and, if there are 16, rows 8 to 15 take turns
  std::vector<Register> b;
  std::vector<Register> c;
};

void add_product(Decoder& d, const Product& product);

}  // namespace streamsan::executor
