static int twin(int number) { return number + 1; }

int first_unit(int number) { return number == 555 ? twin(number) : 0; }
