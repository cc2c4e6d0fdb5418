static int twin(int number) { return number + 2; }

int dead_user_of_twin(int number) { return twin(number); }
int second_unit(int number) { return number; }
