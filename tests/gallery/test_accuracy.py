from faceverify.gallery.people.accuracy import Accuracy


def test_each_face_is_tried_without_itself(gallery, ada, bob, stranger):
    gallery.enroll("Ada", ada[:3])
    gallery.enroll("Bob", bob[0])
    assert gallery.accuracy() == Accuracy(people=2, faces=4, compared=3, verified=3, misnamed=0, confused=())
    gallery.enroll("Bob", stranger[0], force=True)
    step, measured = gallery.last_step(), gallery.accuracy()
    assert (measured.compared, measured.verified) == (5, 3)
    assert gallery.last_step() == step


def test_one_person_under_two_names_is_confused(gallery, ada, bob):
    gallery.enroll("Ada", ada[:2])
    gallery.enroll("Bob", bob[:2])
    gallery.enroll("Twin", ada[4:6], force=True)
    measured = gallery.accuracy()
    assert measured.misnamed == 4
    assert [(one.person, other.person) for one, other in measured.confused] == [("Ada", "Twin")]


def test_a_gallery_with_no_named_face_has_nothing_to_try(gallery, library):
    gallery.index(library)
    assert gallery.accuracy() == Accuracy(0, 0, 0, 0, 0, ())
