module tiphys.io/launcher

go 1.22
