struct Shape {
  virtual int sides() { return 0; }
  virtual int cold_virtual() { return 1; }
  int dead_method();
};

int Shape::dead_method() { return 2; }

template <class T> T cold_template(T value) { return value + 1; }

extern "C" int shapes(int number) {
  Shape shape, *volatile unknown = &shape;
  return number == 444 ? cold_template(number) + unknown->cold_virtual() : unknown->sides();
}
