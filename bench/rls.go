package main

func rls(*run) {}
